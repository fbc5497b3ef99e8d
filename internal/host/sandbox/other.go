//go:build !linux

package sandbox

func launch(_, _ string, _, _ []string) int {
	answer{Enforcement: Enforcement{Problem: "that needs Linux"}}.send()
	return exitCannotRun
}

func hideProcess() {}
