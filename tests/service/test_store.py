"""The store's guarantees, on SQLite and on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from dualgap.settings import Settings
from dualgap.store import Store, schema
from dualgap.store.attempts import Child, Seat
from dualgap.store.errors import Conflict, NotFound, QueueFull
from dualgap.store.jobs import References
from dualgap.store.owned import Idempotency
from solvers.outcome import TracePoint
from worker.recovery import Sweeper
from worker.signals import Signals
from worker.work import MOST_TRACE_POINTS, ThinnedTrace, Work

SEAT = Seat("machine", "pool", 1)


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    url = None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    return Settings(data_dir=tmp_path, database_url=url, workers=3, max_attempts=2)


@pytest.fixture
def store(settings):
    store = Store.open(settings)
    yield store
    store.database.close()


def add(store, kind="job", dataset=None, idempotency=None):
    return store.jobs.add("me", kind, b"{}", References(dataset), idempotency).id


def add_dataset(store):
    return store.datasets.add("me", store.datasets.new_scratch(), b"{}")


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        return [future.result() for future in [threads.submit(call) for call in calls]]


def test_processes_that_start_together_migrate_to_the_declared_schema(settings):
    stores = together(*[lambda: Store.open(settings)] * 4)
    with stores[0].database.connect() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
    for store in stores:
        store.database.close()


def test_a_database_from_a_newer_version_is_refused(store, settings):
    with store.database.connect() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ValueError, match="newer version"):
        Store.open(settings)


def test_a_database_made_under_the_c_locale_works(postgres, tmp_path):
    store = Store.open(Settings(data_dir=tmp_path, database_url=postgres.new_database("SQL_ASCII")))
    id = add(store)
    store.attempts.fail(store.attempts.claim(SEAT), "invalid_input", "Größe")
    assert store.jobs.get("me", id).error == "Größe"
    store.database.close()


@pytest.mark.parametrize(
    "url", ["s3cret", "mysql://me:s3cret@127.0.0.1/db", "postgresql://me:s3cret", "sqlite://"]
)
def test_an_unusable_database_address_is_named_without_its_password(tmp_path, url):
    with pytest.raises(ValueError, match="DUALGAP_DATABASE_URL") as refusal:
        Store.open(Settings(data_dir=tmp_path, database_url=url))
    assert "s3cret" not in str(refusal.value)


def test_an_unusable_data_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=r"Cannot use .*file"):
        Store.open(Settings(data_dir=tmp_path / "file"))


def test_each_job_is_claimed_once(store):
    ids = [add(store) for _ in range(40)]

    def drain():
        return [run.id for run in iter(lambda: store.attempts.claim(SEAT), None)]

    def by_name():
        return [id for id in ids if store.attempts.claim(SEAT, id)]

    claimed = [id for ids in together(drain, drain, by_name, by_name) for id in ids]
    assert sorted(claimed) == sorted(ids)


@pytest.mark.parametrize("refund", [True, False])
def test_a_stale_run_changes_nothing(store, refund):
    id, attempts = add(store), store.attempts
    stale = attempts.claim(SEAT)
    assert attempts.requeue(stale, refund=refund)
    current = attempts.claim(SEAT)
    assert current.attempts == (1 if refund else 2)
    assert not attempts.end(stale, "finished", result=b"stale")
    assert not attempts.report(stale, trace=b"stale")
    assert not attempts.renew(stale)
    assert not attempts.requeue(stale, refund=False)
    assert not attempts.wait_for(stale, [Child("job", b"{}")])
    assert attempts.end(current, "finished", result=b"current")
    assert not attempts.fail(current, "late", "A job ends once.")
    assert store.jobs.get("me", id).result == b"current"


def test_jobs_divide_their_own_machines_cores(store, monkeypatch):
    monkeypatch.setattr("worker.work.usable_cores", lambda: 12)

    def share(machine):
        run = store.attempts.claim(Seat(machine, "pool", 1))
        standing = store.attempts.standing(run, machine)
        assert (standing.beside, standing.behind) == (run.beside, run.behind)
        return Work(store, run, machine, disposable=False).threads

    for machine, threads in (("a", 12), ("b", 12), ("a", 6), ("a", 4), ("a", 3)):
        add(store)
        assert share(machine) == threads
    for _ in range(9):
        add(store)
    assert share("c") == 12 // store.settings.workers


def test_a_jobs_bookkeeping_does_not_grow_with_the_jobs_before_it(tmp_path):
    store, steps = Store.open(Settings(data_dir=tmp_path)), []
    with store.database.connect() as connection:  # the pool's only one
        connection.connection.set_progress_handler(lambda: steps.append(None), 1)

    def steps_of_one_job():
        store.tallies.catch_up()
        steps.clear()
        id = add(store)
        run = store.attempts.claim(SEAT)
        store.attempts.standing(run, SEAT.machine)
        Sweeper(store, Signals()).look()
        store.attempts.end(run, "finished")
        store.jobs.get("me", id)
        store.jobs.page("me", "job", None, 1, None)
        return len(steps)

    counts = [steps_of_one_job() for _ in range(100)]
    assert 0 < counts[-1] <= counts[5] + 20


def test_postgresql_reads_one_row_to_poll_a_job_and_none_of_the_queue_to_add_one(
    postgres, tmp_path
):
    store = Store.open(Settings(data_dir=tmp_path, database_url=postgres.new_database()))
    first, *_ = [add(store) for _ in range(60)]
    rows_read = (
        "SELECT seq_tup_read + idx_tup_fetch + pg_stat_get_xact_tuples_returned("
        "'jobs_by_state'::regclass) FROM pg_stat_xact_user_tables WHERE relname = 'jobs'"
    )
    with store.database.connect() as connection:  # the pool's only one
        session = connection.connection.driver_connection
    with session.transaction():
        (before,) = session.execute(rows_read).fetchone()
        store.jobs.get("me", first)
        add(store)
        (after,) = session.execute(rows_read).fetchone()
    assert 0 < after - before < 10
    store.database.close()


def test_a_renewed_lease_is_not_taken(store):
    add(store)
    run = store.attempts.claim(SEAT)
    assert store.attempts.lapsed() == []
    assert not store.attempts.requeue(run, refund=False, only_if_lapsed=True)


def test_cancel_racing_with_finish_gives_one_final_state(store):
    for _ in range(25):
        id = add(store)

        def work(id=id):
            run = store.attempts.claim(SEAT, id)
            return bool(run) and store.attempts.end(run, "finished", result=b"1")

        finished, _ = together(work, lambda id=id: store.jobs.cancel("me", id))
        job = store.jobs.get("me", id)
        assert (job.state, job.result) == (("finished", b"1") if finished else ("cancelled", None))
    assert sum(n for name, n in store.tallies.totals().items() if "ended" in name) == 25


def test_a_cancelled_job_whose_process_dies_does_not_run_again(store):
    id = add(store)
    run = store.attempts.claim(SEAT)
    store.jobs.cancel("me", id)
    assert store.attempts.requeue(run, refund=False)
    assert store.jobs.get("me", id).state == "cancelled"


def test_a_repeat_is_answered_even_when_the_queue_is_full(store):
    store.settings.max_queued_jobs = 1
    key = Idempotency.of("me", "job", "key", "digest")
    first = add(store, idempotency=key)
    assert add(store, idempotency=key) == first
    with pytest.raises(QueueFull):
        add(store)


def test_only_queued_jobs_fill_the_queue(store):
    store.settings.max_queued_jobs = 3
    add(store)
    for _ in range(4):
        store.jobs.cancel("me", add(store))
    for room in (2, 1, 1, 1):
        for _ in range(room):
            add(store)
        with pytest.raises(QueueFull):
            add(store)
        store.attempts.claim(SEAT)


def test_a_job_cannot_be_added_on_a_deleted_dataset(store):
    dataset = add_dataset(store)
    store.datasets.delete("me", dataset)
    with pytest.raises(Conflict):
        add(store, dataset=dataset)


def test_children_leave_a_seat_free_and_the_last_resumes_their_parent(store):
    study, attempts = add(store, "study"), store.attempts
    attempts.wait_for(attempts.claim(SEAT), [Child("fold", b"{}")] * 4)
    first = add(store)
    assert attempts.claim(SEAT).id == first
    folds = [run for run in together(*[lambda: attempts.claim(SEAT)] * 4) if run]
    assert len(folds) == store.settings.workers - 1
    while folds:
        assert attempts.resume_parents() == []
        attempts.fail(folds.pop(), "any", "Any final state counts.")
        folds += filter(None, [attempts.claim(SEAT)])
    assert sorted(together(attempts.resume_parents, attempts.resume_parents)) == [[], [study]]
    assert store.jobs.get("me", study, "study").state == "running"
    assert attempts.claim(SEAT).attempts == 1


def test_retention_removes_only_what_is_old_and_unneeded(store):
    unused, needed = add_dataset(store), add_dataset(store)
    done, waiting = add(store, dataset=unused), add(store, dataset=needed)
    store.attempts.end(store.attempts.claim(SEAT, done), "finished", outcome="optimal")
    for seconds, left in ((3600, 2), (0.005, 1)):
        time.sleep(0.01)
        store.jobs.expire(seconds)
        store.datasets.expire(seconds)
        assert len(store.jobs.page("me", "job", None, 10, None)[0]) == left
        assert len(list((store.settings.data_dir / "datasets").iterdir())) == left
    assert store.jobs.get("me", waiting) and store.datasets.get("me", needed)
    with pytest.raises(NotFound):
        store.datasets.get("me", unused)
    assert store.tallies.totals()["ended finished optimal"] == 1


@pytest.mark.parametrize(("days", "left"), [(None, 1), (30, 1), (7, 0)])
def test_the_sweeper_deletes_only_under_a_retention(tmp_path, days, left):
    store = Store.open(Settings(data_dir=tmp_path, retention_days=days))
    store.jobs.cancel("me", add(store))
    ten_days_ago = schema.jobs.update().values(finished_at=schema.Now() - 10 * 86400)
    store.database.row(ten_days_ago.returning(schema.jobs.c.id))
    Sweeper(store, Signals()).look()
    assert len(store.jobs.page("me", "job", None, 10, None)[0]) == left


@pytest.mark.parametrize("length", [1, 1999, 2000, 2001, 54_321])
def test_a_long_trace_is_thinned_and_keeps_its_ends(length):
    trace = ThinnedTrace()
    for iteration in range(length):
        trace.add(TracePoint(iteration, 0.0, 0.0, None, None, None))
    kept = [point.iteration for point in trace.points()]
    assert kept == sorted(set(kept)) and (kept[0], kept[-1]) == (0, length - 1)
    assert min(length, MOST_TRACE_POINTS // 2) <= len(kept) <= MOST_TRACE_POINTS
