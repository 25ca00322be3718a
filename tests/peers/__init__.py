"""scikit-learn's and SciPy's own tests, run on our code: `python -m tests.peers [pytest options]`."""
