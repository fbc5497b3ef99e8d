package memory

import (
	"strings"

	"hermes/internal/config"
	"hermes/internal/turn"
)

// Store is one profile's notes.
type Store struct {
	Home     config.Home
	Settings config.Memory
}

// Shared returns MEMORY.md, and whether it is switched on.
func (s Store) Shared() (File, bool) {
	return File{s.Home.Path("memories", "MEMORY.md"), s.Settings.MemoryCharLimit}, s.Settings.MemoryEnabled
}

// About returns the notes on a caller, and whether those are switched on. Admins share USER.md,
// and each member has a file of their own.
func (s Store) About(caller turn.Caller) (File, bool) {
	file := File{s.Home.Path("memories", "USER.md"), s.Settings.UserCharLimit}
	if caller.Role != turn.Admin {
		file.Path = s.Home.Path("memories", "members", caller.FileName()+".md")
	}
	return file, s.Settings.UserProfileEnabled
}

// Prompt returns the notes as a part of a system prompt, or "" if there are none.
func (s Store) Prompt(caller turn.Caller, notice func(string)) string {
	var parts []string
	add := func(heading string, file File, on bool) {
		if !on {
			return
		}
		if text := file.Prompt(notice); text != "" {
			parts = append(parts, heading+"\n"+text)
		}
	}
	file, on := s.Shared()
	add("# Your memory from earlier sessions", file, on)
	file, on = s.About(caller)
	add("# What you know of the user", file, on)
	return strings.Join(parts, "\n\n")
}
