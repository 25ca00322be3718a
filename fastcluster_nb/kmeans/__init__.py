"""k-means and its relatives. The estimators run the `drivers` on one of the `backends`."""
