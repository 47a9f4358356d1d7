"""The application: Prefect flows, MLflow tracking and the command line, round `recsys`."""
