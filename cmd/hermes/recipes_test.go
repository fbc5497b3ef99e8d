package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheRecipesRun(t *testing.T) {
	page, err := os.ReadFile("../../docs/recipes.md")
	recipes := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1)
	if err != nil || len(recipes) != 3 {
		t.Fatal(len(recipes), err)
	}
	for i, outcome := range []string{"dba.example.com", "morning", "refused"} {
		t.Run(outcome, func(t *testing.T) {
			u := newUser(t)
			u.program, u.env = "/bin/sh", append(u.env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
			contains(t, u.run("-ec", "rm -r ~/.hermes\n"+string(recipes[i][1])).stdout, outcome)
		})
	}
}

func TestTheReadmesTasksRun(t *testing.T) {
	u := newUserOf(t, obey)
	u.script("../bin/journalctl", "echo a line of the log")
	u.program, u.env = "/bin/sh", append(u.env, "PATH="+filepath.Dir(binary)+":"+u.home+"/../bin:"+os.Getenv("PATH"))
	for _, name := range []string{"README.md", "README.zh.md"} {
		page, err := os.ReadFile("../../" + name)
		tasks := regexp.MustCompile(`(?m)^.*hermes (-c )?-z .*`).FindAll(page, -1)
		if err != nil || len(tasks) < 3 {
			t.Fatal(name, len(tasks), err)
		}
		for _, task := range tasks {
			contains(t, u.run("-ec", string(task)).stdout, "Heard")
		}
		contains(t, string(u.lastRequest().Body), "a line of the log")
	}
}
