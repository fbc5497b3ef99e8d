package risk

var databaseRules = subject{"databases", Ask, []rule{
	{"dropdb dropuser pg_dropcluster pg_resetwal pg_resetxlog pg_rewind pg_archivecleanup pg_upgrade pg_upgradecluster initdb mysql_install_db createuser", "", "removes or rewrites a database, its log or its users", ""},
	{"pg_restore", "-c|-d|--clean|--dbname", "writes a dump into a database", ""},
	{"pg_ctl pg_ctlcluster patronictl repmgr", "~stop|restart|kill|promote|failover|switchover|reinit|remove", "stops a database or changes its role", ""},
	{"vacuumdb", "-f|--full", "locks tables while it rewrites them", ""},
	{"pgbench", "-i|--initialize", "replaces its tables", ""},
	{"mysqladmin", "~drop|shutdown|kill|password|stop-*|flush-logs", "drops or stops a database, or changes its access", ""},
	{"mysqlimport myloader pgloader mongorestore", "", "writes into a database", ""},
	{"mongoimport", "--drop", "replaces a collection", ""},
	{"xtrabackup mariabackup", "--copy-back|--move-back", "writes a backup over the data", ""},
	{"pt-online-schema-change gh-ost pt-archiver pt-kill pt-table-sync", "!--dry-run|--print", "changes tables or ends sessions", ""},
	{"etcdctl etcdutl", "del|rm|put|txn|compact*|move-leader", "changes or deletes keys", ""},
	{"etcdctl etcdutl", "member|snapshot|user|role|auth|lease remove|restore|delete|disable|revoke", "changes the cluster or its access", ""},
	{"consul", "~delete|leave|force-leave|restore", "deletes keys or removes a node", ""},
	{"rabbitmqctl rabbitmqadmin nodetool", "reset|force_reset|stop*|delete*|purge*|forget_*|decommission|removenode|assassinate|drain|clearsnapshot", "deletes data or takes a node out", ""},
	{"kafka-topics kafka-topics.sh kafka-consumer-groups kafka-consumer-groups.sh", "--delete|--execute", "deletes topics or moves offsets", ""},
	{"rails artisan wp drush", "runner|tinker|eval|php-eval", "runs code given on the command line", ""},
	{"manage.py django-admin", "shell|shell_plus -c|--command", "runs code given on the command line", ""},
	{"wp drush", "~reset|drop|clean|import|query|empty|delete|search-replace|sql-drop|sql:drop !--dry-run", "drops or rewrites a site's data", ""},
	{"influx", "~delete", "deletes data", ""},
	{"manage.py django-admin rails rake artisan prisma alembic flyway liquibase", "~flush|reset_db|db:drop*|db:reset|db:wipe|db:rollback|db:schema:load|migrate:fresh|migrate:reset|migrate:refresh|migrate:rollback|reset|downgrade|clean|drop-all|dropall", "drops an application's data", ""},
}}
