package main

// sandboxed measures a round under path limits, which no peer enforces.
func sandboxed(round func(program, setup) (float64, error)) func(program) (float64, error) {
	return func(p program) (float64, error) {
		if !p.ours {
			return 0, errNotApplicable
		}
		return round(p, func(in *installation) error {
			return in.configure("tools:\n  terminal:\n    allowed_paths: [" + in.work + "]\n")
		})
	}
}
