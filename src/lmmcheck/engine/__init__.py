"""REML and ML for many replicates of one model at once."""
