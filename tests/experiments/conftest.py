from tests.study.conftest import baskets_options as baskets_options
from tests.study.conftest import figure_texts as figure_texts
from tests.study.conftest import output_directory as output_directory
