package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Edit gives a key or a variable a value, as Set does, or removes it if the value is blank.
type Edit struct{ Key, Value string }

// Apply makes all the edits, or none if they would be a fault.
func Apply(home Home, inherited Env, edits ...Edit) error {
	_, err := edit(home, inherited, nil, true, func(e *editor) error { return e.apply(edits) })
	return err
}

// Preview returns the settings as they would be after the edits, and writes nothing.
func Preview(home Home, inherited Env, edits ...Edit) (*Config, error) {
	e, err := readFiles(home)
	if err == nil {
		err = e.apply(edits)
	}
	if err != nil {
		return nil, err
	}
	return loadFrom(home, inherited, e.file, e.dotenv)
}

func (e *editor) apply(edits []Edit) error {
	for _, change := range edits {
		path, err := parseKey(change.Key)
		if err == nil && change.Value == "" {
			err = e.unset(path)
		} else if err == nil {
			var assign func(*editor) error
			if _, assign, err = assignmentOf(path, change.Value); err == nil {
				err = assign(e)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// assignmentOf returns the edit that gives path a value, and the path as Settings has it.
func assignmentOf(path []string, value string) ([]string, func(*editor) error, error) {
	if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
		return nil, nil, fmt.Errorf("the value for %s is not UTF-8 text", dotted(path))
	}
	if len(path) == 1 && isVariable(path[0]) {
		return path, func(e *editor) (err error) {
			e.dotenv, err = setVariable(e.dotenv, path[0], strings.TrimSpace(value))
			return err
		}, nil
	}
	if !strings.HasPrefix(value, "{") {
		path = canonical(path)
	}
	return path, func(e *editor) error { return e.set(path, value) }, refuseTypo(path)
}

func loadFrom(home Home, inherited Env, file, dotenv textFile) (*Config, error) {
	c, faults, err := interpret(home, inherited, file, dotenv)
	if err == nil {
		err = errors.Join(joinFindings(faults), c.readPools())
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}
