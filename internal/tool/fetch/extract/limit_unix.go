//go:build unix

package extract

import "syscall"

func limitMemory() {
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: maxMemory, Max: maxMemory}) // the time limit holds even so
}
