"""Accepting a study, free of HTTP, so that the command line can do it too."""

from app.operations import parse, resolve
from dualgap.errors import InvalidInput
from dualgap.spec import StudySpec
from dualgap.store import Store
from dualgap.store.jobs import References
from dualgap.studies.study import Study


def check_study(store: Store, owner: str, body: bytes) -> References:
    spec = parse(StudySpec, body, store.settings)
    try:
        dataset, references = resolve(store, owner, spec.job)
    except InvalidInput as refusal:
        raise refusal.under("/job") from None
    Study(spec, dataset, store.settings, references.start).check()
    return references
