from django.apps import AppConfig

from toolguard_web.server import memory


class Config(AppConfig):
    name = "toolguard_web.server"
    label = "operations"  # stored in table names, migration records and backups

    def ready(self) -> None:
        memory.load_rest_framework_alone()
