"""Jobs that span the other folders: studies, reports and the command line."""
