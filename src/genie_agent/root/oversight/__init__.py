"""What watches over Genie: the doubter, the governor and scheduled jobs."""
