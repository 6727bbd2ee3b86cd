"""The site at `/`, for teachers and test designers. It renders pages from the functions that the API calls."""
