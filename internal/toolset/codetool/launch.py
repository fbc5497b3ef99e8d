# Starts the runner afresh with only the named variables, so that not even /proc shows the others.
import posix, sys
if sys.version_info < (3, 6):
    sys.exit("execute_code needs Python 3.6 or later, and %s is %s" % (sys.executable, sys.version.split()[0]))
names = sys.argv[2].encode().split()
env = dict(pair for pair in posix.environ.items() if pair[0] in names or pair[0].startswith(b"LC_"))
posix.execve(sys.executable, [sys.executable, "-c", sys.argv[1]], env)
