/* Completes a command line from the option tables, for the shells' completions. */
#pragma once

/*
 * `words` starts with the program's name, and ends with the word being typed and then NULL.
 * Prints a line for each way to finish that word; none means that the shell should offer files.
 */
void print_completions(char **words);
