"""Wolf's local and superlocal classifiers, which an operator trains on their own labelled audio."""

from skipcast.models.experimental.multimodal.stage import MultimodalStage

__all__ = ["MultimodalStage"]
