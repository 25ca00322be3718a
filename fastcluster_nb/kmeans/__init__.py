"""k-means: seeding, assignment, update, and the estimator over them."""
