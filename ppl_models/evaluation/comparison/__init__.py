"""`compare`: each row's scores under each model, and the ranking that follows from them."""
