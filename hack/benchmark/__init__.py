"""The benchmark behind `hack/bench`: `rows` says what is measured, `wrk` makes the load, `report` prints it."""
