"""Your data: train a model on uploaded runs, or calibrate one against measurements."""

import streamlit as st

from sensorforge.app.web import calibrating, teaching
from sensorforge.app.web.desk import Desk
from sensorforge.app.web.header import header

TASKS = {"Train a model": teaching.section, "Calibrate": calibrating.section}


def page(desk: Desk) -> None:
    header(desk, "data")
    task = desk.kept("task", lambda: next(iter(TASKS)), "")
    chosen = st.segmented_control(
        "Task", list(TASKS), default=task, required=True, label_visibility="collapsed"
    )
    if chosen != task:
        desk.work["task", ""] = chosen
        st.rerun()
    TASKS[task](desk)
