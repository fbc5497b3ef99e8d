package service

import "time"

// Dashboard is the unit that serves the web face of the profiles under root. Flags are added to its command.
func (m Machine) Dashboard(root string, drain time.Duration, flags ...string) Unit {
	unit := Unit{
		Machine: m, Name: "hermes-webui", Description: "Hermes dashboard", HermesHome: root, StopTimeout: drain + stopMargin,
		Command: append([]string{m.Program, "dashboard", "--no-open", "--no-link"}, flags...),
	}
	if !m.isStandard(root) {
		unit.Name += hashSuffix(root)
	}
	return unit
}
