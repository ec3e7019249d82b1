"""The function of one API. It sends each call as one HTTP request, with that API's secrets."""
