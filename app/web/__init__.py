"""The web app: Streamlit pages over the study runner."""
