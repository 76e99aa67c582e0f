/*
 * What was entered in earlier shells. A shell works without it, so nothing here fails.
 *
 * (1) The file is ours, since the two editors cannot read each other's. An entry is a line, in
 *     which \n stands for a line's end and \\ for a backslash.
 * (2) An entry is added by one append, so several shells can share the file.
 */
#pragma once

/* Gives the editor the latest entries. */
void hst_history_load(void);
/* To the editor and the file, unless it repeats the last. */
void hst_history_add(const char *entry);
