package extract

// limitMemory sets no limit on Windows, where only the time limit holds.
func limitMemory() {}
