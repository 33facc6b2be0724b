"""Games that go out behind other libraries' interfaces, and theirs that come in."""
