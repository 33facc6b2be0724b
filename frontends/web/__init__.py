"""The browser board of `trono play`: a JSON API, and a page that uses nothing else."""
