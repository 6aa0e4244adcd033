"""Distance matching (Lengerich, Aragam and Xing 2019) and its four baselines: point estimates."""
