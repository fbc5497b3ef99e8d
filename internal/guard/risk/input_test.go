package risk

import "testing"

func TestInputIsJudgedAsItsProgramReadsIt(t *testing.T) {
	policy, _ := NewPolicy(nil, nil)
	for _, test := range []struct {
		program string
		pieces  []string
		want    Level
	}{
		{"bash", []string{"r", "m -rf d\n"}, Ask},
		{"bash", []string{"rm \\\n", "-rf d\n"}, Ask},
		{"bash", []string{"rm -rf ", "/\n"}, Hardline},
		{"bash", []string{"ls\rrm -rf d\r"}, Ask},
		{"bash", []string{"ls\x15rm -rf d\n"}, Ask},
		{"bash", []string{"cd /etc\n", "rm fstab\n"}, Ask},
		{"bash", []string{"sh <<END\n", "ls\n", "END\n", "ls\n"}, Safe},
		{"bash", []string{"rm -r d\n", "ls\n"}, Safe},
		{"bash", []string{"\x03", "ls\n"}, Safe},
		{"bash", []string{"psql shop\n", "update t set a = 1;\n"}, Ask},
		{"bash", []string{"psql -c 'select 1'\n", "ls\n"}, Safe},
		{"ssh db1", []string{"rm -r d\n"}, Ask},
		{"./install.sh", []string{"y\n"}, Safe},
		{"psql shop", []string{"drop table t;\n"}, Ask},
		{"psql shop", []string{"select 1; dr", "op table t;\n"}, Ask},
		{"psql shop", []string{"drop table t;\n", "select count(*) from t where a > 1;\n"}, Safe},
		{"sudo docker exec -it db mysql", []string{"truncate t;\n"}, Ask},
		{"ssh db1 redis-cli", []string{"del k\n"}, Ask},
		{"redis-cli", []string{"get k\n"}, Safe},
		{"python3 -i", []string{"import evil\n"}, Ask},
		{"python3 -i", []string{"\x04"}, Safe},
		{"python3 setup.py", []string{"yes\n"}, Safe},
	} {
		last := len(test.pieces) - 1
		if _, got := policy.Input(test.program, test.pieces[:last], test.pieces[last], Place{Dir: "/srv/app", Home: "/home/op"}); got.Level() != test.want {
			t.Errorf("%s given %q: got %v, want level %d", test.program, test.pieces, got, test.want)
		}
	}
}
