//go:build !linux && !darwin

package statedb

import "strings"

func onNetwork(dir string) bool { return strings.HasPrefix(dir, `\\`) }
