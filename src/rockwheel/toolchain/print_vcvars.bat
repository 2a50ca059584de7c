@call "%ROCKWHEEL_VCVARS%"
@"%ROCKWHEEL_PYTHON%" -I -c "import json, os; print(); print(json.dumps(dict(os.environ)))"
