import pytest

from skipcast.app.analysis.policy import JobCandidate, order_queue, select_mode, should_preempt

NOW = 1000.0
BACKGROUND_JOB = JobCandidate("background")
URGENT_JOB = JobCandidate("urgent", underrun_time=NOW + 5)
BUFFERED_JOB = JobCandidate("buffered", underrun_time=NOW + 300)
STARVED_JOB = JobCandidate("starved", underrun_time=NOW, is_waiting_for_host=True, backlog_seconds=10)


def test_orders_listeners_by_underrun_then_background_then_starved():
    queue = order_queue([STARVED_JOB, BUFFERED_JOB, URGENT_JOB], ["older", "buffered", "running", "newer"], {"running"})
    assert [job.episode_id for job in queue] == ["urgent", "buffered", "older", "newer", "starved"]


def test_starved_job_regains_priority_at_minimum_backlog():
    recovered_job = STARVED_JOB._replace(backlog_seconds=100)
    assert order_queue([URGENT_JOB, recovered_job], [], ()) == [recovered_job, URGENT_JOB]


@pytest.mark.parametrize(
    ("job", "is_worker_thorough", "are_others_waiting", "expected"),
    [
        (BACKGROUND_JOB, False, False, "thorough"),
        (BACKGROUND_JOB, False, True, "skim"),
        (URGENT_JOB, False, False, "skim"),
        (URGENT_JOB, True, True, "thorough"),
        (STARVED_JOB, False, True, "thorough"),
    ],
)
def test_selects_skim_mode_only_to_reduce_latency(job, is_worker_thorough, are_others_waiting, expected):
    assert select_mode(job, is_worker_thorough, are_others_waiting) == expected


@pytest.mark.parametrize(
    ("job", "mode", "queue", "expected"),
    [
        pytest.param(BACKGROUND_JOB, "skim", [BUFFERED_JOB], True, id="a listener preempts a background job"),
        pytest.param(BACKGROUND_JOB, "skim", [STARVED_JOB], False, id="a starved job preempts nothing"),
        pytest.param(BUFFERED_JOB, "skim", [URGENT_JOB], True, id="an imminent underrun preempts a listener"),
        pytest.param(BUFFERED_JOB, "skim", [JobCandidate("other", NOW + 100)], False, id="no preemption if distant"),
        pytest.param(URGENT_JOB, "skim", [JobCandidate("other", NOW)], False, id="similar underruns do not alternate"),
        pytest.param(STARVED_JOB, "thorough", [BACKGROUND_JOB], True, id="a starved job yields to any other"),
        pytest.param(STARVED_JOB, "thorough", [], False, id="a starved job keeps an idle worker"),
        pytest.param(URGENT_JOB, "thorough", [], True, id="a listener switches a thorough job to skim mode"),
        pytest.param(BACKGROUND_JOB, "skim", [], False, id="a skim finishes when the queue empties"),
    ],
)
def test_preempts_by_urgency_and_mode(job, mode, queue, expected):
    assert should_preempt(job, mode, False, queue, NOW) is expected
