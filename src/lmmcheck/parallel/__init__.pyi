from .executor import Executor as Executor
from .executor import Task as Task
from .executor import count_cores as count_cores
from .executor import create_executor as create_executor
from .executor import run_single_threaded as run_single_threaded
from .software_versions import get_software_versions as get_software_versions
