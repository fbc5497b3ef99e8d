package kanban

import (
	"cmp"
	"fmt"
	"slices"

	"hermes/internal/config"
	"hermes/internal/store/outbox"
	"hermes/internal/store/statedb"
)

func (d Desk) subscribe(tx *statedb.Tx, id string) {
	if who := d.who; who.Origin.Chat != "" && slices.Contains(config.ChatPlatforms(), who.Surface) {
		tx.Exec(`INSERT INTO kanban_notify_subs (task_id, platform, chat_id, thread_id, user_id, notifier_profile, created_at)
			VALUES (?, ?, ?, coalesce(?, ''), ?, ?, unixepoch())`, id, who.Surface, who.Origin.Chat, who.Origin.Thread, who.ID, who.Profile)
	}
}

// Notify hands post the news of tasks that a profile's chats follow. What it has taken is not handed over again.
func (b *Board) Notify(profile string, post func(...*outbox.Letter) error) error {
	var letters []*outbox.Letter
	var told []func(*statedb.Tx)
	err := b.db.Read(func(tx *statedb.Tx) error {
		for r := range tx.Rows(`SELECT s.rowid, s.task_id, platform, chat_id, thread_id, max(e.id) FROM kanban_notify_subs s
			CROSS JOIN tasks t ON t.id = s.task_id CROSS JOIN task_events e ON e.task_id = s.task_id
			WHERE coalesce(notifier_profile, 'default') = ? AND t.status IN ('done', 'blocked', 'archived') AND e.id > last_event_id
				AND e.kind IN ('completed', 'blocked', 'gave_up', 'archived') GROUP BY s.rowid`, profile) {
			row, event := r.ColumnInt64(0), r.ColumnInt64(5)
			t, err := find(tx, r.ColumnText(1))
			if err != nil {
				return err
			}
			letters = append(letters, &outbox.Letter{
				Address: outbox.Address{Platform: r.ColumnText(2), Chat: r.ColumnText(3), Thread: r.ColumnText(4)},
				Text:    fmt.Sprintf("Task %s is %s: %s\n\n%.3000s", t.ID, t.Status, t.Title, cmp.Or(t.Reason, t.Result)),
			})
			told = append(told, func(tx *statedb.Tx) {
				tx.Exec(`UPDATE kanban_notify_subs SET last_event_id = ? WHERE rowid = ?`, event, row)
				tx.Exec(`DELETE FROM kanban_notify_subs WHERE rowid = ? AND ?`, row, t.Status != Blocked)
			})
		}
		return nil
	})
	if err != nil || letters == nil {
		return err
	}
	if err := post(letters...); err != nil {
		return err
	}
	return b.db.Write(func(tx *statedb.Tx) error {
		for _, mark := range told {
			mark(tx)
		}
		return nil
	})
}

// raise has the assignee's admins told that a task is blocked, unless a chat follows it.
func raise(tx *statedb.Tx, t Task) {
	tx.Exec(`UPDATE go_tasks SET alert = 1 WHERE task_id = ?1 AND NOT EXISTS (SELECT 1 FROM kanban_notify_subs WHERE task_id = ?1)`, t.ID)
}

// Alert hands post those of a profile's tasks that have become blocked with nobody following them.
func (b *Board) Alert(profile string, post func([]Task) error) error {
	var blocked []Task
	err := b.db.Read(func(tx *statedb.Tx) error {
		blocked = slices.Collect(tasks(tx, `WHERE id IN (SELECT task_id FROM go_tasks WHERE alert = 1) AND +assignee = ? AND +status = 'blocked'`, profile))
		return nil
	})
	if err != nil || blocked == nil {
		return err
	}
	if err := post(blocked); err != nil {
		return err
	}
	return b.db.Write(func(tx *statedb.Tx) error {
		for _, t := range blocked {
			tx.Exec(`UPDATE go_tasks SET alert = NULL WHERE task_id = ?`, t.ID)
		}
		return nil
	})
}
