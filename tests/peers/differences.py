"""Each test that we fail on purpose, and the case in docs/differences.md that says why."""

DIFFERENCES = {
    "test_unsupervised_inputs": "A fitted model in place of `X`",
    "test_precomputed_sparse_invalid": "A sparse precomputed matrix without its diagonal",
    "test_kmeans_verbose": "`verbose`",
    "test_verbose": "`verbose`",
    "test_minibatch_declared_convergence": "`verbose`",
    "test_warning_elkan_1_cluster": '`algorithm="elkan"` with one cluster',
    "test_hdbscan_default_copy_warning": "`HDBSCAN` without `copy`",
    "test_gaussian_mixture_setting_best_params": "A component of one row, with `reg_covar=0`",
}
