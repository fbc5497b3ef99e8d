package main

import (
	"log"
	"testing"

	"hermes/internal/surface/gateway/telegram/telegramtest"
)

func newBot() *telegramtest.Server { return telegramtest.New(outsideTests{}) }

// outsideTests is as much of a test as the stand-in needs.
type outsideTests struct{ testing.TB }

func (outsideTests) Cleanup(func())                    {}
func (outsideTests) Errorf(format string, args ...any) { log.Printf(format, args...) }
