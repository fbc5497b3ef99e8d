package sandbox

import (
	"io/fs"

	"hermes/internal/host"
	"hermes/internal/host/local"
)

// rooted is a listed path on the local host, which on Windows no tool gets.
type rooted string

func (rooted) OpenFile(string, int, fs.FileMode) (host.File, error) { return nil, local.ErrWindows }
func (rooted) Stat(string) (fs.FileInfo, error)                     { return nil, local.ErrWindows }
func (rooted) ReadDir(string) ([]fs.DirEntry, error)                { return nil, local.ErrWindows }
func (rooted) MkdirAll(string, fs.FileMode) error                   { return local.ErrWindows }
func (rooted) Remove(string) error                                  { return local.ErrWindows }
func (rooted) rename(string, rooted, string) error                  { return local.ErrWindows }
