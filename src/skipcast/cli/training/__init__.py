"""The commands that train, calibrate and evaluate models."""

import typer

from skipcast.cli.training.evaluate import calibrate_model, evaluate_model
from skipcast.cli.training.train import train_model

app = typer.Typer()
app.command("train")(train_model)
app.command("calibrate")(calibrate_model)
app.command("evaluate")(evaluate_model)
