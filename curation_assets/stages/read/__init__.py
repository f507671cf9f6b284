"""From a source's files, local or remote, to its `documents`."""
