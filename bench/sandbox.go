package main

// pathLimits puts the tools in a sandbox, which no peer enforces.
func pathLimits(in *installation) error {
	return in.configure("tools:\n  terminal:\n    allowed_paths: [" + in.work + "]\n")
}
