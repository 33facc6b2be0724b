"""Looking ahead: two searches, and what they share."""
