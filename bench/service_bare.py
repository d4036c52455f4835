"""The yardstick: the least FastAPI + Celery + scikit-learn service, with results in Redis."""

import os

from celery import Celery
from fastapi import FastAPI
from pydantic import BaseModel

celery = Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
api = FastAPI()


class Job(BaseModel):
    X: list[list[float]]
    y: list[float]
    l2: float


@celery.task(name="fit")
def fit(X, y, l2):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=1 / (l2 * len(y))).fit(X, y)
    return {"coefficients": model.coef_[0].tolist(), "intercept": model.intercept_[0]}


@api.post("/jobs")
def submit(job: Job):
    return {"id": fit.delay(job.X, job.y, job.l2).id}


@api.get("/jobs/{id}")
def poll(id: str):
    meta = celery.backend.get_task_meta(id)
    return {"done": meta["status"] == "SUCCESS", "result": meta["result"]}
