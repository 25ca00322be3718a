"""The sums of distances behind the silhouette."""
