package kanban

import (
	"errors"
	"fmt"
	"slices"

	"hermes/internal/config"
	"hermes/internal/store/people"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

// Author is someone in one profile. Their role is the one that they have there.
type Author struct {
	Profile string `json:"profile"`
	people.Author
}

// Terminal is whoever runs the hermes command for a profile.
func Terminal(profile string) Author {
	return Author{profile, people.Author{ID: "terminal", Surface: "cli", Role: turn.Admin.String()}}
}

func (a Author) admin() bool { return a.Role == turn.Admin.String() }

func (a Author) is(other Author) bool {
	return a.Profile == other.Profile && a.Surface == other.Surface && a.ID == other.ID
}

func (a Author) String() string {
	if a.Surface == "cli" {
		return a.Profile
	}
	return fmt.Sprintf("%s (%s %s)", a.Profile, a.Surface, a.ID)
}

// ErrNotFound is also the answer for a task that someone may not see.
var ErrNotFound = errors.New("there is no task")

func notFound(id string) error {
	return fmt.Errorf("%w %q among those that you may see on this board", ErrNotFound, id)
}

// Desk is a board as one person or worker may use it.
type Desk struct {
	*Board
	who   Author
	env   config.Env
	lease *Lease // of a worker, who can change nothing once it is lost
}

// As returns someone's desk. The environment is for reading other profiles' kanban.accept_from.
func (b *Board) As(who Author, env config.Env) Desk { return Desk{Board: b, who: who, env: env} }

// authors are all whose word a new task would carry.
func (d Desk) authors() []Author {
	if d.lease == nil {
		return []Author{d.who}
	}
	return append(slices.Clip(d.lease.Task.Authors), d.who)
}

// Owner reports whether this is an admin of the default profile, and not acting for anyone else.
func (d Desk) Owner() bool {
	return !slices.ContainsFunc(d.authors(), func(a Author) bool { return a.Profile != config.DefaultProfile || !a.admin() })
}

func (d Desk) sees(t Task) bool {
	ours := t.Assignee == d.who.Profile || t.assigner().Profile == d.who.Profile
	return d.Owner() || d.lease != nil && d.lease.Task.ID == t.ID || ours && (d.who.admin() || slices.ContainsFunc(t.Authors, d.who.is))
}

func (t Task) assigner() Author { return t.Authors[len(t.Authors)-1] }

func refusal(from, to string) error {
	return fmt.Errorf("profile %s takes no tasks from profile %s; an admin of %[1]s can name it in kanban.accept_from", to, from)
}

// mayGive says why a profile would not take this desk's word.
func (d Desk) mayGive(profile string) error {
	if profile == "" || profile == d.who.Profile || d.Owner() {
		return nil
	}
	home, err := config.Profiles{Root: d.root}.Find(profile)
	if err != nil {
		return err
	}
	// What is wrong with another profile's settings is not for this one to read.
	if cfg, err := config.Load(home, d.env.ForOtherProfile()); err != nil || !cfg.Kanban.Accepts(d.who.Profile) {
		return refusal(d.who.Profile, profile)
	}
	return nil
}

// Admit returns the task's authors as the assignee's profile is to judge them, or why it may not run there now.
// Load gives the settings of an author's own profile.
func (t Task) Admit(assignee *config.Config, load func(profile string) (*config.Config, error)) (authors []people.Author, _ error) {
	for _, a := range t.Authors {
		if a.Profile == assignee.Home.Profile {
			authors = append(authors, a.Author)
			continue
		}
		// Its tools are another profile's, and its id may be someone else's here.
		guest := people.Author{ID: a.Profile + "/" + a.Surface + "/" + a.ID, Surface: "kanban", Role: a.Role}
		if slices.Contains(config.ChatPlatforms(), a.Surface) {
			cfg, err := load(a.Profile)
			if err != nil {
				return nil, fmt.Errorf("the role of its author cannot be checked, as the settings of profile %s do not load", a.Profile)
			}
			caller, err := a.Caller(cfg)
			if err != nil {
				return nil, fmt.Errorf("profile %s: %w", a.Profile, err)
			}
			guest.Role = caller.Role.String()
		}
		authors = append(authors, guest)
	}
	from, byOwner := t.assigner().Profile, t.byOwner && authors[len(authors)-1].Role == turn.Admin.String()
	if from != assignee.Home.Profile && !byOwner && !assignee.Kanban.Accepts(from) {
		return nil, refusal(from, assignee.Home.Profile)
	}
	return authors, nil
}

func (d Desk) find(tx *statedb.Tx, id string) (Task, error) {
	t, err := find(tx, id)
	if err == nil && !d.sees(t) {
		return Task{}, notFound(id)
	}
	return t, err
}

func (d Desk) write(change func(*statedb.Tx) error) error {
	if d.lease != nil {
		return d.lease.write(func(tx *statedb.Tx, _ Task) error { return change(tx) })
	}
	return d.db.Write(change)
}

// change changes a task, if the desk could have given it to its assignee.
func (d Desk) change(id string, change func(*statedb.Tx, Task) error) error {
	return d.write(func(tx *statedb.Tx) error {
		t, err := d.find(tx, id)
		if err == nil {
			err = d.mayGive(t.Assignee)
		}
		if err != nil {
			return err
		}
		extend(tx, t)
		if !d.who.admin() && !slices.ContainsFunc(t.Authors, func(a Author) bool { return !a.admin() }) {
			t.Authors = append([]Author{d.who}, t.Authors...) // a member's words must not run with more rights
			tx.Exec(`UPDATE go_tasks SET authors = ? WHERE task_id = ?`, encode(t.Authors), t.ID)
		}
		return change(tx, t)
	})
}

// extend gives a task that the Python Hermes made a row of ours.
func extend(tx *statedb.Tx, t Task) {
	tx.Exec(`INSERT OR IGNORE INTO go_tasks (task_id, authors, by_owner) VALUES (?, ?, ?)`, t.ID, encode(t.Authors), t.byOwner)
}

// Filter picks tasks. Archived ones are left out unless it asks for them.
type Filter struct {
	Assignee, Tenant string
	Status           Status
	Archived         bool
	Limit            int
}

// List returns the tasks that the desk may see, in the order in which they would be taken.
func (d Desk) List(f Filter) ([]Task, error) {
	if f.Status = Status(fold(string(f.Status))); f.Status != "" && !slices.Contains(Statuses(), f.Status) {
		return nil, fmt.Errorf("%q is not a status; they are %v", f.Status, Statuses())
	}
	list := []Task{}
	err := d.db.Read(func(tx *statedb.Tx) error {
		for t := range tasks(tx, `WHERE (?1 IS NULL OR assignee = ?1) AND (?2 IS NULL OR tenant = ?2) AND coalesce(status = ?3, ?4 OR status != 'archived') `+inTurn,
			fold(f.Assignee), f.Tenant, string(f.Status), f.Archived) {
			if d.sees(t) {
				if list = append(list, t); len(list) == f.Limit {
					break
				}
			}
		}
		return nil
	})
	return list, err
}

const inTurn = `ORDER BY priority DESC, created_at, t.rowid`

// Show returns one task in full.
func (d Desk) Show(id string) (shown Detail, err error) {
	err = d.db.Read(func(tx *statedb.Tx) error {
		t, err := d.find(tx, id)
		shown = detail(tx, t)
		return err
	})
	return shown, err
}

// Events returns a task's events that came after the one with an id.
func (d Desk) Events(id string, after int64) (events []Event, err error) {
	err = d.db.Read(func(tx *statedb.Tx) error {
		t, err := d.find(tx, id)
		for r := range tx.Rows(`SELECT id, kind, payload, created_at FROM task_events WHERE task_id = ? AND id > ? ORDER BY id`, t.ID, after) {
			events = append(events, Event{r.ColumnInt64(0), t.ID, r.ColumnText(1), asJSON(r.ColumnText(2)), r.ColumnInt64(3)})
		}
		return err
	})
	return events, err
}

// Profile is the one that the desk is in.
func (d Desk) Profile() string { return d.who.Profile }
