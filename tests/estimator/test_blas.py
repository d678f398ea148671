from threadpoolctl import threadpool_info, threadpool_limits

from linsep.estimator import LinsepClassifier
from linsep.estimator.blas import limit_blas_threads


def get_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_the_thread_count_is_restored_after_concurrent_fits():
    with threadpool_limits(2, "blas"):
        before = get_thread_counts()
        first = limit_blas_threads()
        second = limit_blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert get_thread_counts() == {1}
        second.__exit__(None, None, None)
        LinsepClassifier().fit([[0], [1]], [0, 1])
        assert get_thread_counts() == before != {1}
