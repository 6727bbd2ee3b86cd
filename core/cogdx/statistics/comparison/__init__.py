"""Models judged against each other: by information criteria, by tests of nested ones, and by held-out answers."""
