"""Source code as it lies in folders and archives: repositories, licences, languages, and files that tools wrote."""
