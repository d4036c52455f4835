"""Studies: paths, cross-validation and comparisons. They live and end as jobs do."""

from fastapi import APIRouter

from app.routes import lifecycle
from app.study_checks import check_study
from dualgap.results import Study, StudyList
from dualgap.spec import StudySpec

router = APIRouter(prefix="/v1/studies", tags=["studies"])
lifecycle.add_routes(router, "study", check_study, StudySpec, Study, StudyList)
