"""Grades a class: find the files (`collection`), check each (`pool`), write it down (`sheet`)."""
