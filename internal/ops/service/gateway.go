package service

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"time"

	"hermes/internal/config"
)

// stopMargin is the time to store and close things after the drain.
const stopMargin = 30 * time.Second

// Gateway is the unit that serves one profile. drain is its agent.restart_drain_timeout.
func (m Machine) Gateway(home config.Home, drain time.Duration) Unit {
	unit := m.gateway("profile "+home.Profile, home.Dir, drain)
	found, _ := config.Profiles{Root: home.Root}.Find(home.Profile)
	if found == home {
		unit.Command = append(unit.Command, "--profile", home.Profile)
	}
	unit.Command = append(unit.Command, "gateway", "run", "--replace")
	switch {
	case found != home || !m.isStandard(home.Root) || home.Profile == "all":
		unit.Name += hashSuffix(home.Dir)
	case home.Profile != config.DefaultProfile:
		unit.Name += "-" + home.Profile
	}
	return unit
}

// GatewayForAll is the unit that serves every profile under root.
func (m Machine) GatewayForAll(root string, drain time.Duration) Unit {
	unit := m.gateway("all profiles", root, drain)
	unit.Command = append(unit.Command, "gateway", "run", "--all", "--replace")
	if unit.Name += "-all"; !m.isStandard(root) {
		unit.Name += hashSuffix(root)
	}
	return unit
}

func (m Machine) gateway(serves, dir string, drain time.Duration) Unit {
	return Unit{
		Machine: m, Name: "hermes-gateway", Description: "Hermes gateway, " + serves,
		Command: []string{m.Program}, HermesHome: dir, StopTimeout: drain + stopMargin,
	}
}

func (m Machine) isStandard(root string) bool { return root == filepath.Join(m.Env["HOME"], ".hermes") }

func hashSuffix(dir string) string { return fmt.Sprintf("-%.4x", sha256.Sum256([]byte(dir))) }
