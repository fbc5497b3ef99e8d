package api

import (
	"syscall"
	"time"
)

func processorTime() time.Duration {
	var used syscall.Rusage
	self, _ := syscall.GetCurrentProcess()                                                                  // a constant
	_ = syscall.GetProcessTimes(self, &used.CreationTime, &used.ExitTime, &used.KernelTime, &used.UserTime) // fails only for a wrong argument
	ticks := func(t syscall.Filetime) time.Duration {
		return time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)
	}
	return (ticks(used.KernelTime) + ticks(used.UserTime)) * 100 * time.Nanosecond
}
