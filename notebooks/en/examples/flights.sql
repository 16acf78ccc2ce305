-- the day
SELECT origin, count(*) AS flights, avg(dep_delay) AS delay FROM kiosko.flights
WHERE date_format(departure, 'yyyy-MM-dd') = '2013-02-08' GROUP BY origin;

-- JFK for a month
SELECT carrier, avg(arr_delay) AS delay FROM kiosko.flights
WHERE origin = 'JFK' AND year(departure) = 2013 AND month(departure) = 3 GROUP BY carrier;

-- one aircraft
SELECT * FROM kiosko.flights WHERE tailnum = 'N516JB' ORDER BY departure;

-- destinations
SELECT dest, count(*) AS flights FROM kiosko.flights GROUP BY dest;
