//go:build !linux

package main

import "errors"

func keepToLoopback() error { return errors.New("that needs Linux") }
