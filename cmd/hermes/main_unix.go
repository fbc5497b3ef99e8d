//go:build unix

package main

func posixNames(env []string) []string { return env }
