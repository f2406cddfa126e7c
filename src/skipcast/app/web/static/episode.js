// Drag editing and playback on the episode page. It only fills in forms that also work without JavaScript.

const JOIN_CONTEXT_SECONDS = 6; // Must equal JOIN_CONTEXT_SECONDS in api/evidence.py.
const DRAG_THRESHOLD_PIXELS = 6;

const selectAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const player = document.getElementById("player");
const timeline = document.getElementById("timeline");
const missedAdForm = document.querySelector("form.missed");
const clip = new Audio();

function formatTime(time) {
  const tenths = Math.round(time * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const seconds = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${seconds}` : `${minutes}:${seconds}`;
}

const parseTime = (text) => text.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
const readBounds = (form) => ["start", "end"].map((edge) => parseTime(form.elements[edge].value));
const toPercent = (strip, time) => (100 * (time - strip.dataset.start)) / (strip.dataset.end - strip.dataset.start);

function drawSelection(strip, [start, end]) {
  if (!(start <= end)) return;
  const band = strip.querySelector(".chosen");
  band.setAttribute("x", `${toPercent(strip, start)}%`);
  band.setAttribute("width", `${toPercent(strip, end) - toPercent(strip, start)}%`);
}

function showPlayhead(time) {
  for (const strip of selectAll(".strip")) {
    const playhead = strip.querySelector(".playhead");
    playhead.setAttribute("x", `${toPercent(strip, time)}%`);
    playhead.setAttribute("width", 2);
  }
}

function playFrom(time) {
  player.currentTime = time;
  player.play().catch(console.warn);
}

function bindAdForm(form) {
  const strip = form.querySelector(".strip");
  const handles = selectAll("[data-edge]", form);
  let isMoved = false;
  form.oninput = ({ target }) => {
    if (target.dataset.edge) {
      const [start, end] = readBounds(form);
      const clamped = target === handles[0] ? Math.min(target.value, end - 0.3) : Math.max(target.value, start + 0.3);
      form.elements[target.dataset.edge].value = formatTime(Number.isNaN(clamped) ? target.value : clamped);
    }
    const bounds = readBounds(form);
    bounds.forEach((time, index) => Object.assign(handles[index], { value: time, ariaValueText: formatTime(time) }));
    drawSelection(strip, bounds);
    form.querySelector("[value=move]").classList.add("primary");
    isMoved = true;
  };
  for (const link of selectAll(".play", form)) {
    link.onclick = (event) => {
      event.preventDefault();
      const wasPlaying = link.classList.contains("playing");
      stopClip();
      if (wasPlaying) return;
      const url = new URL(link.href);
      if (isMoved) readBounds(form).forEach((time, index) => url.searchParams.set(index ? "end" : "start", time));
      playClip(link, url);
    };
  }
}

function playClip(link, url) {
  const [start, end] = ["start", "end"].map((edge) => Number(url.searchParams.get(edge)));
  const leadSeconds = Math.min(start, JOIN_CONTEXT_SECONDS);
  const isJoin = "join" in link.dataset;
  const toOriginalTime = (time) => (isJoin ? (time < leadSeconds ? start : end) - leadSeconds : start) + time;
  clip.ontimeupdate = () => showPlayhead(toOriginalTime(clip.currentTime));
  player.pause();
  clip.src = url;
  link.classList.add("playing");
  clip.play().catch(() => link.classList.remove("playing"));
}

function stopClip() {
  clip.pause();
  for (const link of selectAll(".playing")) link.classList.remove("playing");
}

function proposeCut(start, end) {
  missedAdForm.elements.start.value = formatTime(start);
  missedAdForm.elements.end.value = formatTime(end);
  drawSelection(timeline, [start, end]);
}

function focusCutButton() {
  const button = missedAdForm.querySelector("button");
  button.classList.add("primary");
  button.focus();
}

function startTimelineDrag(down) {
  const box = timeline.getBoundingClientRect();
  const getTime = ({ clientX }) => timeline.dataset.end * Math.max(0, Math.min(1, (clientX - box.left) / box.width));
  const isDrag = ({ clientX }) => Math.abs(clientX - down.clientX) > DRAG_THRESHOLD_PIXELS;
  timeline.setPointerCapture(down.pointerId);
  const getBounds = (move) => [getTime(down), getTime(move)].sort((a, b) => a - b);
  timeline.onpointermove = (move) => isDrag(move) && proposeCut(...getBounds(move));
  timeline.onpointerup = (up) => (isDrag(up) ? focusCutButton() : playFrom(getTime(down)));
  timeline.onlostpointercapture = () => (timeline.onpointermove = timeline.onpointerup = null);
}

function bindTranscript(transcript, button) {
  const lines = selectAll("[data-span]", transcript);
  let selectedTimes = [];
  document.onselectionchange = () => {
    const selection = getSelection();
    const range = selection.isCollapsed ? null : selection.getRangeAt(0);
    const selected = range ? lines.filter((line) => range.intersectsNode(line)) : [];
    if (selected.length) selectedTimes = selected.flatMap((line) => line.dataset.span.split(" ").map(Number));
    // A tap on the button clears the selection before the click event fires.
    setTimeout(() => (button.hidden = !selected.length), 300);
  };
  button.onclick = () => {
    proposeCut(selectedTimes[0], selectedTimes.at(-1));
    focusCutButton();
  };
  transcript.onclick = (event) => {
    if (!event.target.dataset.seek) return;
    event.preventDefault();
    playFrom(event.target.dataset.seek);
  };
}

if (player) {
  player.ontimeupdate = () => showPlayhead(player.currentTime);
  player.onplay = clip.onended = stopClip;
  timeline.onpointerdown = (down) => down.button === 0 && startTimelineDrag(down);
  missedAdForm.oninput = () => drawSelection(timeline, readBounds(missedAdForm));
  selectAll(".ad form").forEach(bindAdForm);
  const transcript = document.getElementById("transcript");
  if (transcript) bindTranscript(transcript, document.getElementById("selection"));
}
